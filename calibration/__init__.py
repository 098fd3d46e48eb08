"""How far to trust a judge: blind studies, production estimates and the hand-off."""
