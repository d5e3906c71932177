package report

import (
	"fmt"
	"io"
	"strings"

	"github.com/shardtop/shardtop/model"
)

// A Format is a way of writing a snapshot, a diff or a postmortem.
type Format string

// The formats.
const (
	Text     Format = "text"
	Markdown Format = "markdown"
	HTML     Format = "html"
	JSON     Format = "json"
)

// A document is a page in no particular format. Its text is raw until a format escapes it.
type document struct {
	Title  string
	Blocks []block
}

// A block has one of its fields set.
type block struct {
	Heading    string
	Subheading string
	Paragraph  model.Sentence
	Items      []model.Sentence
	Lead       []fact
	Grid       *grid
	Charts     []chart
	HeatMaps   []heatMap // only HTML shows them
}

// A fact is a line with a label that stands out.
type fact struct {
	Label string
	Text  model.Sentence
}

func (d *document) add(b block) { d.Blocks = append(d.Blocks, b) }

func (d *document) heading(title string) { d.add(block{Heading: title}) }

func (d *document) say(format string, args ...any) {
	d.add(block{Paragraph: model.Say(format, args...)})
}

func (d *document) list(items []model.Sentence) {
	if len(items) > 0 {
		d.add(block{Items: items})
	}
}

// table adds the first rows of a grid, and says how many more it has. It adds nothing for an empty one.
func (d *document) table(g *grid, limit int) {
	if len(g.Rows) == 0 {
		return
	}
	d.add(block{Grid: &grid{Columns: g.Columns, Rows: first(g.Rows, limit)}})
	if more := len(g.Rows) - limit; more > 0 {
		d.say("{} left out.", model.Plural(more, "more row"))
	}
}

// section adds a heading over a grid, unless that is empty.
func (d *document) section(title string, g *grid, limit int) {
	if len(g.Rows) > 0 {
		d.heading(title)
		d.table(g, limit)
	}
}

// The limits of a table: one whose largest rows come first, and one that lists every node of the largest cluster.
const (
	topRows = 20
	allRows = 2000
)

func first[T any](list []T, n int) []T { return list[:min(len(list), n)] }

// some joins the first few sentences, and counts the rest.
func some(list []model.Sentence, n int) model.Sentence {
	joined := model.Join(", ", first(list, n)...)
	if len(list) > n {
		return model.Say("{} and {} more", joined, len(list)-n)
	}
	return joined
}

func words(text string) model.Sentence { return model.Say("{}", text) }

func (d *document) write(w io.Writer, format Format) error {
	var b strings.Builder
	switch format {
	case Text:
		d.text(&b)
	case Markdown:
		d.markdown(&b)
	case HTML:
		d.html(&b)
	default:
		return fmt.Errorf("no format is named %q", format)
	}
	_, err := io.WriteString(w, b.String())
	return err
}

func (d *document) text(b *strings.Builder) {
	fmt.Fprintln(b, model.Escape(d.Title))
	underHeading := true
	for _, k := range d.Blocks {
		if k.HeatMaps != nil {
			continue
		}
		if !underHeading || k.Heading != "" {
			fmt.Fprintln(b)
		}
		title := model.Escape(strings.ToUpper(k.Heading) + k.Subheading)
		if underHeading = title != ""; underHeading {
			fmt.Fprintln(b, title)
		}
		if k.Paragraph != nil {
			fmt.Fprintln(b, k.Paragraph)
		}
		for _, f := range k.Lead {
			fmt.Fprintf(b, "%s: %s\n", f.Label, f.Text)
		}
		for _, item := range k.Items {
			fmt.Fprintln(b, "-", item)
		}
		if k.Grid != nil {
			k.Grid.text(b)
		}
		writeSparklines(b, k.Charts)
	}
}
