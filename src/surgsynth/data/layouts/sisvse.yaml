title: SISVSE scenes of Yoon et al. 2022
home: https://github.com/jihun-yoon/sisvse-dataset
licence: see the data set's own terms
# The rendered scenes only. Unconfirmed against a download.
images: (?:.*/)?images/(?P<video>manual_syn|domain_random_syn)/(?P<name>.+)
masks: (?:.*/)?semantic_masks/(?P<video>manual_syn|domain_random_syn)/(?P<name>.+)
labels: category.json
