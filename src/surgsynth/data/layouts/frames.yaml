# Unlabelled frames or videos in folders of any shape.
ignore: (?:.*/)?(?:masks|labels|depths|edges)/.*|.*_mask
images: (?P<name>.+)
