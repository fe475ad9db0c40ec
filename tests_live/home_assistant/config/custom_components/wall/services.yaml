flip:
