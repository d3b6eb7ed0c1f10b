"""Files as people have them, turned into tables in tastebook's layout. `reading` is the way in."""
