"""Scoring applicants: the one entrance, and the forms in which applicants arrive and answers leave."""
