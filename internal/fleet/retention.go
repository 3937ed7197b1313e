package fleet

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/caddy-computers/caddy-computers/backends"
)

// DeleteUnused removes the computers that have not run since cutoff, and returns whose they were.
func (f *Fleet) DeleteUnused(ctx context.Context, cutoff time.Time) (deleted []backends.Identity, err error) {
	unused := func(c backends.Computer) bool { return !c.Running && !c.LastUsed.IsZero() && c.LastUsed.Before(cutoff) }
	// Each is looked at again under its lock, since its user may just have come back.
	deleteIfUnused := func(id backends.Identity) error {
		unlock, err := f.lock(ctx, id.Name)
		if err != nil {
			return err
		}
		defer unlock()
		now, err := f.List(ctx)
		if err != nil || !slices.ContainsFunc(now, func(c backends.Computer) bool { return c.Name == id.Name && unused(c) }) {
			return err
		}
		if err := f.config.Load().Backend.Delete(ctx, id.Name); err != nil {
			return err
		}
		deleted = append(deleted, id)
		return nil
	}
	computers, err := f.List(ctx)
	for _, computer := range computers {
		if unused(computer) {
			err = errors.Join(err, deleteIfUnused(computer.Identity))
		}
	}
	return deleted, err
}
