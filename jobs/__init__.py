"""Background work that PostgreSQL remembers and Celery advances in short steps."""
