"""The label file of one photo, as each of the photo's copies gets it."""

import json
import re
from codecs import BOM_UTF8
from collections.abc import Callable, Mapping
from functools import partial
from xml.parsers import expat

from ...errors import BadFile
from ...files import encode_text, parse_json
from ..tree.paths import is_a_picture, name_of, stem_of, suffix_of

Names = Mapping[str, str]  # of a sample's files, the photo first: each name, and that of its copy
Template = Callable[[Names], bytes]

_XML_NAME = re.compile(rb"<(filename|path)>(<!\[CDATA\[[^<]*\]\]>|[^<]*)</\1>")
_XML_ENCODING = re.compile(rb"""<\?xml[^>]*encoding=["']([\w.-]+)""")
_JSON_STRING = re.compile(r'("(?:[^"\\]++|\\.)*+")(?:(\s*:\s*)("(?:[^"\\]++|\\.)*+")?)?')


def keeps_its_bytes(label: str) -> bool:
    return suffix_of(label) not in (".xml", ".json", ".yaml", ".yml")


def label_template(label: str, data: bytes) -> Template:
    """Where the label names its photo or a mask, the name follows the copy; all else stays."""
    if not data.strip() or keeps_its_bytes(label):
        return lambda names: data
    if suffix_of(label) == ".xml":
        return _xml_template(data.removeprefix(BOM_UTF8).lstrip())
    if suffix_of(label) == ".json":
        parse_json(data)
        return partial(_json_label, data)
    return partial(_yaml_label, data)


def _yaml_label(data: bytes, names: Names) -> bytes:
    new = {encode_text(old): encode_text(name) for old, name in names.items()}
    any_name = rb"(?<![\w.-])(?:%b)(?![\w.-])" % b"|".join(map(re.escape, new))
    return re.sub(any_name, lambda match: new[match[0]], data)


def _xml_template(data: bytes) -> Template:
    """The bytes are edited in place, which keeps comments, namespaces and the encoding."""

    def refuse_entity(name: str, *_: object) -> None:
        raise BadFile(f"declares the XML entity {name}; entities are never expanded")

    if b"\0" in data[:4]:
        raise BadFile("saved as UTF-16; save it as UTF-8")
    parser = expat.ParserCreate()
    parser.EntityDeclHandler = refuse_entity
    declared = _XML_ENCODING.match(data)
    encoding = declared[1].decode() if declared else "utf-8"
    try:
        parser.Parse(data.decode(encoding), True)  # expat itself knows no GBK or Shift JIS
    except (expat.ExpatError, LookupError, ValueError) as error:
        raise BadFile(
            f"not valid XML in UTF-8 or the encoding that it declares: {error}"
        ) from error

    # The first of each tag is the photo's, even if the photo has been renamed since.
    first = {match[1]: match.start() for match in reversed(list(_XML_NAME.finditer(data)))}

    def follow(match: re.Match[bytes], names: Names) -> bytes:
        tag, old = match[1], match[2].removesuffix(b"]]>").strip().decode(encoding, "replace")
        if match.start() != first[tag] and old not in names:
            return match[0]
        name = names.get(old) or next(iter(names.values()))
        if not is_a_picture(old):
            if tag == b"path":
                return match[0]
            if old:  # ImageNet's labels leave the suffix out
                name = stem_of(name)
        text = name.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
        return b"<%b>%b</%b>" % (tag, text.encode("ascii", "xmlcharrefreplace"), tag)

    return lambda names: _XML_NAME.sub(lambda match: follow(match, names), data)


def _json_label(data: bytes, names: Names) -> bytes:
    text = data.decode(json.detect_encoding(data), "surrogatepass")
    is_labelme = '"imagePath"' in text and '"imageData"' in text

    def followed(string: str, name: str | None = None) -> str:
        path = json.loads(string) if "\\" in string else string[1:-1]
        name = names.get(name_of(path.replace("\\", "/")), name)
        if not name or "://" in path:
            return string
        return json.dumps(renamed(path, name), ensure_ascii=string.isascii())

    def follow(match: re.Match[str]) -> str:
        key, colon, value = match.groups()
        if not value:
            return match[0] if colon else followed(key)
        if is_labelme and key == '"imageData"':  # LabelMe would show this original, not the copy
            return f"{key}{colon}null"
        if is_labelme and key == '"imagePath"':  # even if the photo has been renamed since
            return key + colon + followed(value, next(iter(names.values())))
        return key + colon + followed(value)

    rewritten = _JSON_STRING.sub(follow, text)
    return data if rewritten == text else rewritten.encode("utf-8", "surrogatepass")


def renamed(path: str, name: str) -> str:
    """An absolute path would lead back to the originals."""
    path = path.replace("\\", "/")
    if path.startswith("/") or ":" in path[:2]:
        return name
    folder, slash, _ = path.rpartition("/")
    return folder + slash + name
