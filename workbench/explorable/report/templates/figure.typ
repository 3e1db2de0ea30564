#import "common.typ": *
#let data = json("data.json")
#set page(width: 240mm, height: auto, margin: 8mm, fill: white)
#set text(size: 14pt, fill: ink)

#panels(data.figure.panels, columns: 2, tallest: 125mm)
#text(weight: "bold", data.figure.caption.first())

#data.figure.caption.slice(1).join(" ")

#text(fill: muted, size: 10pt)[Chain head #mono(data.head)]
