"""Writes a picture as an SVG file."""

from xml.etree.ElementTree import Element, SubElement, tostring

from ..envs.shapes import Box, Disc, Label, Line, Picture, Polygon, Shape
from .palette import in_files


def svg(picture: Picture) -> bytes:
    size = {"width": f"{picture.width:g}", "height": f"{picture.height:g}"}
    root = Element("svg", size, xmlns="http://www.w3.org/2000/svg")
    root.set("viewBox", f"0 0 {size['width']} {size['height']}")
    root.set("font-family", "Inter, system-ui, Helvetica, Arial, sans-serif")
    root.set("stroke-linejoin", "round")
    for shape in picture.shapes:
        tag, attributes = _geometry(shape)
        attributes |= _paint("fill", None if isinstance(shape, Line) else shape.fill)
        if not isinstance(shape, Label) and shape.stroke:
            attributes |= _paint("stroke", shape.stroke) | {"stroke-width": shape.weight}
        element = SubElement(root, tag, {name: str(value) for name, value in attributes.items()})
        if isinstance(shape, Label):  # XML has no way to write a control character.
            element.text = "".join(filter(str.isprintable, shape.text))
    content: bytes = tostring(root, "utf-8")
    return content


def _geometry(shape: Shape) -> tuple[str, dict[str, object]]:
    match shape:
        case Box(x, y, width, height, _, radius):
            return "rect", {"x": x, "y": y, "width": width, "height": height, "rx": radius}
        case Disc(x, y, radius):
            return "circle", {"cx": x, "cy": y, "r": radius}
        case Polygon(points):
            return "polygon", {"points": " ".join(f"{x},{y}" for x, y in points)}
        case Line(points, dash=dash):
            path = " ".join(f"{x},{y}" for x, y in points)
            return "polyline", {"points": path, "stroke-dasharray": dash or "none"}
        case Label(x, y, _, size, _, anchor, bold):
            font = {"font-size": size, "font-weight": 600 if bold else 400}
            return "text", {"x": x, "y": y, "dy": "0.35em", "text-anchor": anchor, **font}


def _paint(part: str, colour: str | None) -> dict[str, object]:
    """Opacity goes apart, since many editors do not read it from a colour."""
    value = in_files(colour) or "none"
    opacity = {f"{part}-opacity": round(int(value[7:], 16) / 255, 2)} if value[7:] else {}
    return {part: value[:7], **opacity}
