"""Out-of-fold predictors of each row's class: a file for each, and the panel that seats them."""
