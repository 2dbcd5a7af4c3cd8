"""Pictures and computed properties of every penalty and thresholding rule."""
