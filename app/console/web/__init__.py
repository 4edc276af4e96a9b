"""What all pages share: sessions, signing in, forms and the layout."""
