package report

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/shardtop/shardtop/model"
)

// A chart is one metric of a shard around an incident, beside the median of its peers.
type chart struct {
	Metric       model.Metric
	Subject      string
	Points       []point // never empty; oldest first
	Since, Until time.Time
}

type point struct {
	Time       time.Time
	Own, Peers float64
}

// place says how far along the chart a time is, from 0 to 1.
func (c chart) place(t time.Time) float64 {
	from, to := c.Points[0].Time, c.Points[len(c.Points)-1].Time
	return min(1, max(0, float64(t.Sub(from))/float64(max(1, to.Sub(from)))))
}

func (c chart) top() float64 {
	top := 0.0
	for _, p := range c.Points {
		top = max(top, model.OrZero(p.Own), model.OrZero(p.Peers))
	}
	return top
}

// level sorts a value into one of so many steps from zero to top.
func level(v, top float64, steps int) int {
	if top <= 0 || v <= 0 {
		return 0
	}
	return min(steps-1, int(v/top*float64(steps)))
}

// writeSparklines draws charts that share their times. A blank stands for unknown.
func writeSparklines(b *strings.Builder, charts []chart) {
	if len(charts) == 0 {
		return
	}
	const widest = 60
	bars := []rune("▁▂▃▄▅▆▇█")
	c := charts[0]
	width := min(widest, len(c.Points))
	columnOf := func(t time.Time) int { return int(math.Round(c.place(t) * float64(width-1))) }
	row := func(title, drawing, note string) { fmt.Fprintf(b, "%-20s %s  %s\n", title, drawing, note) }
	for _, c := range charts {
		drawing, top := []rune(strings.Repeat(" ", width)), c.top()
		for _, p := range c.Points {
			if x := columnOf(p.Time); model.Known(p.Own) {
				drawing[x] = max(drawing[x], bars[level(p.Own, top, len(bars))])
			}
		}
		row(c.Metric.String(), string(drawing), "0 to "+c.Metric.Format(top))
	}
	from, to := columnOf(c.Since), columnOf(c.Until)
	row("alert", strings.Repeat(".", from)+strings.Repeat("^", to-from+1)+strings.Repeat(".", width-1-to),
		clock(c.Points[0].Time)+" to "+clock(c.Points[len(c.Points)-1].Time))
}
