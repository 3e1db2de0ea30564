#import "common.typ": *
#let report = json("data.json")
#let failed = report.warning != none

#set document(title: report.title, date: datetime.today())
#set text(size: 10.5pt, fill: ink, lang: "en", hyphenate: false)
#set par(leading: 0.6em)
#set page(
  paper: "a4",
  margin: (x: 22mm, top: 26mm, bottom: 24mm),
  header: if failed {
    block(fill: alarm, width: 100%, inset: 5pt, align(center, text(fill: white, weight: "bold", report.warning)))
  } else {
    context if counter(page).get().first() > 1 { text(size: 8.5pt, fill: muted, report.title) }
  },
  footer: context {
    set text(size: 8.5pt, fill: muted)
    line(length: 100%, stroke: rule)
    v(-2mm)
    [Chain head #mono(report.head) #h(1fr) Page #counter(page).display("1 of 1", both: true)]
  },
)
#set heading(numbering: "1")
#show heading: it => block(above: 1.6em, below: 0.8em, sticky: true, text(size: 13pt, fill: accent, it))

#let body(section, first: false) = {
  for paragraph in section.paragraphs { par(paragraph) }
  if section.rows.len() > 0 {
    table(
      columns: (34mm, 1fr), stroke: (x, y) => (bottom: rule), inset: (x: 0pt, y: 5.5pt),
      ..section.rows.map(row => (strong(row.label), if row.literal { mono(row.text) } else { row.text })).flatten(),
    )
  }
  if section.table != none {
    set text(size: 8.5pt)
    let count = section.table.columns.len()
    table(
      columns: range(count - 1).map(n => (9mm, 29mm, 24mm).at(n, default: 20mm)) + (1fr,),
      stroke: (x, y) => (bottom: rule), inset: (left: 0pt, right: 4pt, y: 4pt),
      table.header(..section.table.columns.map(strong)),
      ..section.table.rows.flatten(),
    )
  }
  for figure in section.figures {
    block(breakable: false, above: 1.3em, below: 0.6em, sticky: figure.caption.len() > 0, {
      if figure.title != "" { block(below: 0.6em, strong(figure.title)) }
      if first { panels(figure.panels, columns: 1, tallest: 80mm) } else if figure.title == "" {
        panels(figure.panels, tallest: 24mm)
      } else { panels(figure.panels, columns: figure.columns, tallest: if figure.columns == 1 { 75mm } else { 60mm }) }
    })
    if figure.caption.len() > 0 { block(text(size: 9.5pt, figure.caption.join(" "))) }
  }
}

#text(size: 21pt, weight: "bold", fill: if failed { alarm } else { accent }, report.title)
#v(-3mm)
#text(fill: muted, report.subtitle)

#block(
  width: 100%, inset: 8pt, fill: if failed { rgb("#fbe9e7") } else { rgb("#eef2f6") },
  stroke: (left: 2pt + if failed { alarm } else { accent }), report.status,
)
#heading(report.summary.title)
#body(report.summary, first: true)
#if report.sections.len() > 0 { pagebreak() }
#for section in report.sections {
  heading(section.title)
  body(section)
}
