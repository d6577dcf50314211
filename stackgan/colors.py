"""Colour names, and the basic colours that replace them where a model has not learned them."""

BASIC_COLORS = frozenset(
    {"black", "blue", "brown", "gray", "green", "grey", "orange", "pink", "purple", "red", "tan"}
    | {"white", "yellow"}
)

# Birders' own terms (scarlet, crimson, rufous, chestnut, buff) are not listed, so they are kept.
_NAMES_BY_COLOR = {
    "red": "carmine cerise cherry cinnabar cranberry raspberry ruby strawberry tomato "
    "vermilion vermillion",
    "dark red": "burgundy claret garnet maroon oxblood wine",
    "orange": "amber apricot carrot coral ginger marigold peachy pumpkin tangerine",
    "yellow": "banana blond blonde butter citrine citron daffodil gold golden lemon lemony mustard "
    "ocher ochre saffron sulfur sulphur sunflower",
    "green": "chartreuse emerald jade lime malachite mint mossy pistachio verdant viridian",
    "blue": "azure cerulean cobalt cornflower lapis periwinkle sapphire ultramarine",
    "light blue": "aqua aquamarine cyan turquoise",
    "dark blue": "indigo navy",
    "purple": "amethyst aubergine eggplant lavender lilac mauve plum violet",
    "pink": "blush fuchsia magenta rose roseate rosy salmon",
    "brown": "bronze caramel carmel chocolate cocoa coffee hazel mocha sepia tawny toffee umber "
    "walnut",
    "reddish brown": "auburn cinnamon coppery ferruginous mahogany ruddy sienna terracotta",
    "tan": "beige ecru fawn khaki oatmeal sandy taupe",
    "grey": "ashen ashy charcoal graphite gunmetal pewter platinum silver slate slaty smokey smoky",
    "black": "ebony inky obsidian onyx sable sooty",
    "white": "alabaster albino chalky eggshell ivory milky pearly snowy",
}
NEAREST_COLORS = {name: color for color, names in _NAMES_BY_COLOR.items() for name in names.split()}
