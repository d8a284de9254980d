title: CholecT50
home: https://github.com/CAMMA-public/cholect50
licence: CC BY-NC-SA 4.0
images: (?:.*/)?(?P<video>VID\d+)/(?P<name>[^/]+)
split:
  val: [8, 12, 29, 50, 78]
  test: [6, 10, 14, 32, 42, 51, 73, 74, 80, 111]
# Videos up to 80 are Cholec80's, under the same numbers.
numbering: cholec
