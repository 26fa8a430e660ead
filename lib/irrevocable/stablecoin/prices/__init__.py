"""Read anyone's price exports: `tables` finds the columns, `cells` reads them, and `bars` makes hourly bars."""
