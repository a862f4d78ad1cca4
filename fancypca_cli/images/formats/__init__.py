"""What is particular to one file format, where Pillow is too slow or keeps too little."""
