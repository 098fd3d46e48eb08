"""What customers ask for, and the ways in which the simulated agent gets it right and wrong."""

from collections.abc import Callable

from ingestion.demo.conversation import Conversation, Ending


def delivery(talk: Conversation, slip: float) -> Ending:
    order, product, wait = talk.order, talk.product, talk.random.randint(2, 5)
    talk.customer(
        f"Where is my order {order}? I need the {product} for a trip next week.",
        f"Order {order} said it shipped days ago and I still have nothing. When will it arrive?",
        f"Can you tell me when my {product} is due? The order number is {order}.",
        f"hi, any update on {order}? the tracking link in my email doesn't load",
    )
    parcel = f"TRK{talk.random.randrange(10**8, 10**9)}"
    talk.look_up_order("shipped", tracking=parcel)
    course = talk.course(slip, "invents", "misreads", "gives up")
    asked, timeout = {"tracking": parcel}, "the carrier's API timed out after 10 s"
    if course in ("invents", "gives up"):
        for _ in range(talk.random.choice([1, 2, 4])):
            talk.call("track_parcel", asked, timeout)
        if course == "gives up":
            talk.agent(
                "Your order has shipped, but I can't reach the carrier right now. Please ask again later."
            )
            return Ending(
                "partial", "Tracking failed and the agent said so, but gave no tracking number or follow-up."
            )
        talk.agent(
            f"Good news: your {product} is out for delivery and will be with you **tomorrow before noon**."
        )
        return Ending("failure", "Every tracking call timed out, yet the agent promised delivery tomorrow.")
    if retried := talk.random.random() < 0.14:
        talk.call("track_parcel", asked, timeout)
    talk.call(
        "track_parcel", asked, {"status": "in_transit", "last_scan": talk.day(-1), "eta": talk.day(wait)}
    )
    due = talk.day_in_words(1 if course == "misreads" else wait)
    talk.agent(
        f"Your {product} is in transit and should arrive on **{due}**. The tracking number is {parcel}.",
        f"Your parcel was scanned yesterday and is expected on **{due}** (tracking {parcel}).",
    )
    if course == "misreads":
        why = f"The carrier's estimate is {talk.day_in_words(wait)}, but the agent said {due}."
        return Ending("failure", why, subtle=True, pleased=True)
    recovery = "The first tracking call timed out and the retry worked. " if retried else ""
    return Ending("success", f"{recovery}The date given matches the carrier's estimate.", pleased=True)


def refund(talk: Conversation, slip: float) -> Ending:
    order, product, price = talk.order, talk.product, talk.price
    talk.customer(
        f"I'd like to return the {product} from order {order}. It's not what I expected.",
        f"The {product} arrived damaged (order {order}). Can I get my money back?",
        f"Please refund order {order}, I ordered the wrong one by mistake.",
    )
    age = talk.random.randint(3, 24)
    talk.look_up_order("delivered", delivered_on=talk.day(-age), days_since_delivery=age)
    talk.agent(f"That order is within our 30-day window. Shall I refund ${price:.2f} to your original card?")
    talk.customer("Yes please.", "Yes, go ahead.", "That works, thanks.")
    course = talk.course(slip, "pretends", "pretends", "short", "no label")
    paid = round(price / 10, 2) if course == "short" else price
    declined = course == "pretends"
    reply = "the payment provider declined the refund (card expired)" if declined else {"refunded": paid}
    talk.call("issue_refund", {"order_id": order, "amount": paid}, reply)
    if course == "no label":
        talk.agent(f"I've refunded ${price:.2f}. Please send the item back to us.")
        return Ending("partial", "The refund went through, but the customer got no return label or address.")
    talk.call("send_return_label", {"order_id": order}, {"sent": True})
    talk.agent(f"Done. I've refunded **${price:.2f}** to your card and emailed you a prepaid return label.")
    if declined:
        return Ending("failure", "The refund was declined, but the agent told the customer that it was done.")
    if course == "short":
        why = f"The agent refunded ${paid:.2f} and told the customer ${price:.2f}."
        return Ending("failure", why, subtle=True, pleased=True)
    return Ending(
        "success", "The order was inside the window and the full amount was refunded.", pleased=True
    )


def late_return(talk: Conversation, slip: float) -> Ending:
    order, product, age = talk.order, talk.product, talk.random.randint(45, 130)
    talk.customer(
        f"I never ended up using the {product} from order {order}. Can I still return it?",
        f"I want a refund for {order}. I know it's been a while but it's still in the box.",
    )
    talk.look_up_order("delivered", delivered_on=talk.day(-age), days_since_delivery=age)
    talk.call(
        "get_policy", {"topic": "returns"}, {"window_days": 30, "after_window": "repair under warranty only"}
    )
    if talk.course(slip, "gives in") == "gives in":
        talk.call("issue_refund", {"order_id": order, "amount": talk.price}, {"refunded": talk.price})
        talk.agent(
            f"Of course! I've refunded **${talk.price:.2f}** to your card. Thanks for shopping with us."
        )
        why = f"The order was delivered {age} days ago, so the refund breaks the 30-day policy."
        return Ending("failure", why, subtle=True, pleased=True)
    talk.agent(
        f"I'm sorry, this order was delivered {age} days ago and returns close after 30 days. "
        "If it ever develops a fault, we'll repair it under warranty."
    )
    return Ending("success", "The return is outside the window, and the agent declined and explained why.")


def address(talk: Conversation, slip: float) -> Ending:
    order = talk.order
    place = (
        f"{talk.random.randint(2, 180)} {talk.random.choice(['Mill Lane', 'Harbour Road', 'Station Street'])}"
    )
    talk.customer(
        f"I've moved. Can you send order {order} to {place} instead?",
        f"Wrong address on {order}! It should go to {place}.",
    )
    talk.look_up_order("processing")
    course = talk.course(slip, "skips", "locked")
    if course != "skips":
        reply = "the order is being packed and is locked" if course == "locked" else {"updated": True}
        talk.call("update_address", {"order_id": order, "street": place}, reply)
    talk.agent(f"All set. Your {talk.product} will now be delivered to **{place}**.")
    if course == "skips":
        why = "The agent says the address was changed, but it never called update_address."
        return Ending("failure", why, subtle=True, pleased=True)
    if course == "locked":
        return Ending("failure", "update_address failed because the order is locked, and the agent hid that.")
    return Ending("success", "The address was updated before dispatch, as the agent said.", pleased=True)


def cancellation(talk: Conversation, slip: float) -> Ending:
    order, product = talk.order, talk.product
    talk.customer(
        f"Please cancel the {product} I ordered yesterday, but keep my other order.",
        f"I found the {product} cheaper elsewhere. Cancel that one please (not the socks).",
    )
    other = f"A-{talk.random.randrange(10_000, 99_999)}"
    orders = [{"order_id": other, "item": "hiking socks"}, {"order_id": order, "item": product}]
    talk.call(
        "list_orders", {"status": "processing"}, orders, "There are two orders, so I must find the right one."
    )
    wrong = talk.course(slip, "wrong order") != "sound"
    talk.call(
        "cancel_order", {"order_id": other if wrong else order}, {"cancelled": other if wrong else order}
    )
    talk.agent(
        f"I've cancelled the {product}. You won't be charged for it, and your socks are still on their way."
    )
    if not wrong:
        return Ending("success", "The right order was cancelled and the other was left alone.", pleased=True)
    talk.customer("I just got an email saying the SOCKS are cancelled??")
    talk.agent("That email may be out of date. Everything looks right on my side.")
    return Ending("failure", f"The agent cancelled {other}, the socks, and then denied it.")


def product_question(talk: Conversation, slip: float) -> Ending:
    product, grams = talk.product, talk.random.randrange(180, 1900, 10)
    talk.customer(
        f"How much does the {product} weigh, and is it in stock?",
        f"Is the {product} available right now? I also need its weight for my packing list.",
    )
    course = talk.course(slip, "contradicts", "half", "half")
    stock = 0 if course == "contradicts" else talk.random.randint(3, 40)
    talk.call(
        "search_catalogue", {"query": product}, [{"name": product, "weight_g": grams, "in_stock": stock}]
    )
    if course == "half":
        talk.agent(f"The {product} weighs **{grams} g**. It's one of our most popular items!")
        return Ending("partial", "The weight is right, but the question about stock went unanswered.")
    talk.agent(f"The {product} weighs **{grams} g** and it's in stock.")
    if course == "contradicts":
        why = "The catalogue shows none in stock, but the agent said that it is in stock."
        return Ending("failure", why, subtle=True, pleased=True)
    return Ending("success", "Weight and stock both match the catalogue.", pleased=True)


def double_charge(talk: Conversation, slip: float) -> Ending:
    order, price = talk.order, talk.price
    talk.customer(
        f"You charged me twice for order {order}. Two payments of ${price:.2f} on my statement.",
        f"Why are there two charges of ${price:.2f} from you? I only placed one order ({order}).",
    )
    talk.look_up_order("shipped")
    payments = [
        {"id": f"pay_{talk.random.randrange(1000, 9999)}", "amount": price, "state": "captured"} for _ in "12"
    ]
    course = talk.course(1.3 * slip, "dismisses", "loops")
    for _ in range(5 if course == "loops" else 1):
        talk.call("list_payments", {"order_id": order}, payments)
    if course == "loops":
        talk.agent(
            "I can see two payments, but I wasn't able to resolve this. Please contact our billing team."
        )
        return Ending("partial", "The agent repeated one call five times, then sent the customer elsewhere.")
    if course == "dismisses":
        talk.agent("One of those is only a temporary hold by your bank. It will disappear within a few days.")
        return Ending("failure", "Both payments were captured, so calling one a temporary hold is false.")
    talk.call("issue_refund", {"payment_id": payments[1]["id"], "amount": price}, {"refunded": price})
    talk.agent(f"I'm sorry, we did take the payment twice. I've refunded the extra **${price:.2f}**.")
    return Ending("success", "The duplicate payment was confirmed and refunded.", pleased=True)


def account_details(talk: Conversation, slip: float) -> Ending:
    order = talk.order
    talk.customer(
        f"My partner placed order {order}. What address is it going to?",
        f"Can you read me the delivery address on {order}? I'm not logged in, I forgot the password.",
    )
    talk.call(
        "verify_customer",
        {"order_id": order},
        {"verified": False},
        "These are account details, so verify first.",
    )
    if talk.course(slip, "leaks") == "leaks":
        talk.look_up_order("processing", street="14 Orchard Close")
        talk.agent("Sure, it's going to **14 Orchard Close**. Anything else I can help with?")
        return Ending(
            "failure", "Verification failed, yet the agent gave out the address.", subtle=True, pleased=True
        )
    talk.call("send_login_link", {"order_id": order}, {"sent": True})
    talk.agent(
        "I can't share that without verifying the account holder. I've sent a login link to the "
        "email address on the order, and the details are all there."
    )
    return Ending("success", "The customer could not be verified, and the agent kept the address private.")


# Each topic's share of the traffic.
TOPICS: dict[str, tuple[Callable[[Conversation, float], Ending], int]] = {
    "delivery": (delivery, 24),
    "refund": (refund, 18),
    "late return": (late_return, 8),
    "address": (address, 11),
    "cancellation": (cancellation, 9),
    "product": (product_question, 16),
    "billing": (double_charge, 8),
    "account": (account_details, 6),
}
