"""The blind random audit: the lane that serves it, and the sample that its labels make."""
