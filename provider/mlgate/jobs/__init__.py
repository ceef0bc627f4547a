"""What the command and the operators ask for. Importing a Job or its Outcome loads no data or model library."""
