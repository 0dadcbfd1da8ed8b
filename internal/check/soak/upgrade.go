package soak

import (
	"context"
	"fmt"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/internal/plugin/history"
)

var (
	tryUpgrade = fault{
		kind: "trial", prepare: (*victim).stageUpgrade,
		cause: func(v *victim, _ int) error { return history.History(v.path).Install(v.staged()) },
		over:  []opkit.EventKind{opkit.EventReplaced}, never: []opkit.EventKind{opkit.EventRefused},
	}
	rollBack = fault{
		kind: "rollback",
		cause: func(v *victim, _ int) error {
			_, err := history.History(v.path).Rollback()
			return err
		},
		over: []opkit.EventKind{opkit.EventReplaced}, never: []opkit.EventKind{opkit.EventRefused, opkit.EventTrial},
	}
)

// RunUpgrades is Run for a Runtime that has trials. Each backend in turn gets a new version, which must pass its
// trial, and is then rolled back, which must need none.
func (c *Chaos) RunUpgrades(ctx context.Context, rt *opkit.Runtime, load *Load, limit int, _ uint64) error {
	round := []fault{tryUpgrade, rollBack}
	for caused := 0; (limit <= 0 || caused < limit) && ctx.Err() == nil; caused++ {
		f, v := round[caused%len(round)], c.victims[caused/len(round)%len(c.victims)]
		if caused%len(round) == 0 {
			c.measureCalm(ctx, rt, load)
		}
		if err := c.cause(ctx, rt, load, f, v, 0); err != nil && ctx.Err() == nil {
			return fmt.Errorf("%s of %s: %w", f.kind, v.name, err)
		}
	}
	return nil
}
