"""Every number: each analysis declares its tables and checks. `catalogue` lists them all."""
