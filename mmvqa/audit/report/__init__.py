"""From figures to findings in words, and the page that shows them."""
