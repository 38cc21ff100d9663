"""A spec as different editors and people save it."""


def save_every_way(text):
    """The bytes of each file, by a name that says what is odd about it."""
    titled = "// Attention à la carte — 注意, it's {free} && \"quoted\n\n" + text
    windows = titled.replace("\n", "\r\n")
    return {
        "title": titled.encode(),
        "tabs": text.replace(" ", "\t").encode(),
        "no final newline": text.rstrip().encode(),
        "a final comment": (text + "// fin").encode(),
        "carriage returns": titled.replace("\n", "\r").encode(),
        "UTF-8 with a mark": windows.encode("utf-8-sig"),
        "UTF-16": windows.encode("utf-16"),
        "UTF-16 big-endian": ("\ufeff" + windows).encode("utf-16-be"),
        "Windows-1252": windows.encode("cp1252", errors="replace"),
    }
