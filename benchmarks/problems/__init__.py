"""What is searched: tables of measured results, surrogates, formulas and real trainings."""
