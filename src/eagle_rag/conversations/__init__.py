"""Saved questions and answers, and the feedback that their owners share."""
