#let ink = rgb("#1c2430")
#let muted = rgb("#56616f")
#let accent = rgb("#1f4468")
#let alarm = rgb("#b3261e")
#let rule = 0.5pt + rgb("#c9d0d8")
#let mono(body) = text(font: "DejaVu Sans Mono", size: 0.8em, body)

// Panels side by side, each as large as a column of `columns` and `tallest` allow.
#let panels(items, columns: 3, tallest: 60mm) = layout(area => {
  let gap = 3mm
  let widest = (area.width - gap * (columns - 1)) / columns
  let sized = items.map(item => calc.min(widest, tallest * item.width / item.height))
  grid(
    columns: sized.map(width => calc.max(width, 32mm)), column-gutter: gap, row-gutter: 1.6mm,
    ..items.zip(sized).map(((item, width)) => box(stroke: rule, image(item.png, width: width, height: width * item.height / item.width, fit: "stretch", scaling: "pixelated", alt: item.label))),
    ..items.map(item => text(size: 0.85em, fill: muted, item.label)),
  )
})
