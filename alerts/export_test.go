package alerts

import (
	"fmt"
	"strings"

	"github.com/shardtop/shardtop/model"
)

// Describe writes alerts in full, for the log of a test.
func Describe(alerts []model.Alert) string {
	if len(alerts) == 0 {
		return "no alerts\n"
	}
	var b strings.Builder
	for _, a := range alerts {
		fmt.Fprintf(&b, "#%d %s %s: %s\n", a.ID, a.Severity.Label(), a.Kind, a.Summary)
		for _, s := range a.Suspects {
			fmt.Fprintf(&b, "    suspect: %s\n", s.Line())
		}
		for _, e := range a.Effects {
			fmt.Fprintf(&b, "    effect: %s %s: %s\n", e.Severity.Label(), e.Kind, e.Summary)
		}
		fmt.Fprintf(&b, "    next: %s\n", a.Next)
		if len(a.Unseen) > 0 {
			fmt.Fprintf(&b, "    unseen: %s\n", a.Unseen)
		}
	}
	return b.String()
}
