"""Tables that stay in a database or on Spark. Ibis turns their expressions into SQL, and only results come back."""
