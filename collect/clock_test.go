package collect

import (
	"testing"
	"time"
)

func TestClockFollowsASleepAndNeverStepsBack(t *testing.T) {
	c := clock{start: time.Unix(1_800_000_000, 0)}
	for _, step := range []struct{ wall, awake, want time.Duration }{
		{time.Second + time.Millisecond, time.Second, time.Second},
		{time.Hour, 2 * time.Second, time.Hour},
		{time.Minute, 3 * time.Second, time.Hour + time.Second},
	} {
		if got := c.at(c.start.Add(step.wall).UnixMicro(), step.awake).Sub(c.start); got != step.want {
			t.Errorf("%+v gives %v", step, got)
		}
	}
}
