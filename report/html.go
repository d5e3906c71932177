package report

import (
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"strings"
	"time"

	"github.com/shardtop/shardtop/model"
)

//go:embed page.html
var page string

// html writes one file that loads nothing and runs nothing.
func (d *document) html(w io.Writer) error {
	t, err := template.New("page").Funcs(template.FuncMap{"escape": model.Escape, "plot": plotOf}).Parse(page)
	if err != nil {
		return err
	}
	return t.Execute(w, d)
}

// The size of a plot's drawing area, in the units of its SVG.
const plotWidth, plotHeight = 400, 110

// A plot is a chart laid out for SVG.
type plot struct {
	Title, Subject, Help string
	Own, Peers           string // paths
	AlertX, AlertWidth   string
	Across, Up           []tick
}

// A tick is a label at some distance along an axis.
type tick struct {
	At   float64
	Text string
}

func plotOf(c chart) plot {
	top := c.top()
	if top == 0 {
		top = 1
	}
	path := func(value func(point) float64) string {
		var b strings.Builder
		joined := false
		for _, p := range c.Points {
			v := value(p)
			x, y := c.place(p.Time)*plotWidth, (1-max(0, v)/top)*plotHeight
			if model.Known(v) && joined {
				fmt.Fprintf(&b, "L%.1f %.1f", x, y)
			} else if model.Known(v) {
				fmt.Fprintf(&b, "M%.1f %.1fh0", x, y) // a lone value shows as a dot
			}
			joined = model.Known(v)
		}
		return b.String()
	}
	return plot{
		Title: c.Metric.String(), Subject: c.Subject, Help: model.Metrics[c.Metric].Help,
		Own: path(func(p point) float64 { return p.Own }), Peers: path(func(p point) float64 { return p.Peers }),
		AlertX:     fmt.Sprintf("%.1f", c.place(c.Since)*plotWidth),
		AlertWidth: fmt.Sprintf("%.1f", max(1, (c.place(c.Until)-c.place(c.Since))*plotWidth)),
		Across:     timeTicks(c.Points[0].Time, c.Points[len(c.Points)-1].Time, plotWidth, 2),
		Up:         []tick{{Text: c.Metric.Format(top)}, {At: plotHeight / 2, Text: c.Metric.Format(top / 2)}, {At: plotHeight, Text: "0"}},
	}
}

func timeTicks(from, to time.Time, width float64, steps int) []tick {
	ticks := make([]tick, steps+1)
	for i := range ticks {
		t := from.Add(to.Sub(from) / time.Duration(steps) * time.Duration(i))
		ticks[i] = tick{At: width * float64(i) / float64(steps), Text: clock(t)}
		if to.Sub(from) > 20*time.Hour {
			ticks[i].Text = t.UTC().Format("Jan 2 15:04Z")
		}
	}
	return ticks
}
