"""Lists of items that a background job has to look at again, written in the transaction that changed them."""
