# Images, masks, depths and edges in folders of those names, paired by file name.
images: (?P<part>.*/)?images/(?P<name>.+)
masks: (?P<part>.*/)?masks/(?P<name>.+)
depths: (?P<part>.*/)?depths/(?P<name>.+)
edges: (?P<part>.*/)?edges/(?P<name>.+)
labels: classes.json
