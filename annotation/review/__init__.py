"""The annotator's pages: home, the review page and their own history."""
