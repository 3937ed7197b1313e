package docker

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/client"

	"github.com/caddy-computers/caddy-computers/backends"
)

// errRaced means that another gateway, or the worker's own exit, changed the
// container between two calls. Looking again settles it.
var errRaced = errors.New("the container keeps changing")

// racePatience outlasts any one operation of another gateway.
const racePatience = time.Minute

func raced(err error, signs ...func(error) bool) error {
	for _, matches := range signs {
		if err != nil && matches(err) {
			return fmt.Errorf("%w: %w", errRaced, err)
		}
	}
	return err
}

func retry(ctx context.Context, attempt func() error) error {
	deadline := time.Now().Add(racePatience)
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, 250*time.Millisecond) {
		err := attempt()
		if !errors.Is(err, errRaced) || time.Now().After(deadline) {
			return err
		}
		select {
		case <-time.After(pause + rand.N(pause)):
		case <-ctx.Done():
			return errors.Join(ctx.Err(), err)
		}
	}
}

// Start implements [backends.Backend]. The container's name settles races: the
// engine lets one gateway create it, and everything else goes by its id.
func (b *Backend) Start(ctx context.Context, spec backends.Spec) (worker *backends.Worker, err error) {
	if err := spec.CheckApartFrom(b.config.DataDir); err != nil {
		return nil, err
	}
	engine, err := b.engine()
	if err != nil {
		return nil, &backends.StartError{Summary: summaryNoEngine, Cause: err}
	}
	ctx, done := watchEngine(ctx, engine)
	defer done(&err)
	err = retry(ctx, func() (err error) {
		worker, err = b.tryStart(ctx, engine, spec)
		return err
	})
	return worker, summarize(err)
}

func (b *Backend) tryStart(ctx context.Context, engine *client.Client, spec backends.Spec) (*backends.Worker, error) {
	found, err := inspect(ctx, engine, spec.Name)
	switch {
	case err != nil:
		return nil, err
	case found == nil:
	case found.State.Paused:
		return nil, &backends.StartError{Summary: "the computer is paused", Cause: fmt.Errorf("run `docker unpause %s`", spec.Name)}
	case found.State.Running:
		worker, err := b.reach(ctx, engine, found)
		return worker, raced(err, func(error) bool { return hasEnded(ctx, engine, found.ID) })
	case found.State.Status == container.StateCreated && found.State.Error == "" && found.Config.Labels[labelRevision] == spec.Revision:
		// Its creator is about to start it, or died first. Starting twice is harmless.
		return b.run(ctx, engine, found.ID)
	}
	id, err := b.replace(ctx, engine, spec, found)
	if err != nil {
		return nil, err
	}
	return b.run(ctx, engine, id)
}

// replace creates a computer's container in place of the old one, if it has one.
func (b *Backend) replace(ctx context.Context, engine *client.Client, spec backends.Spec, old *container.InspectResponse) (string, error) {
	if _, err := b.imageID(ctx, engine); err != nil {
		return "", err
	}
	user := b.config.account(spec)
	storage, owner, err := b.storage.prepare(ctx, engine, spec.Identity, user)
	if old != nil {
		owner = old.Config.User
	}
	if err == nil && owner != user.String() {
		err = b.handOver(ctx, engine, storage, user)
	}
	if err != nil {
		return "", &backends.StartError{Summary: "the computer's storage could not be prepared", Cause: err}
	}
	if old != nil {
		// Without Force, the engine refuses if it has been started meanwhile.
		if err := engine.ContainerRemove(ctx, old.ID, container.RemoveOptions{RemoveVolumes: true}); err != nil {
			return "", raced(err, errdefs.IsConflict, errdefs.IsNotFound)
		}
	}
	created, err := engine.ContainerCreate(ctx, b.config.container(spec, user), b.config.hostConfig(spec, user, storage), nil, nil, spec.Name)
	if err != nil && !errdefs.IsConflict(err) {
		return "", &backends.StartError{Summary: "Docker refused the worker's settings", Cause: err}
	}
	return created.ID, raced(err, errdefs.IsConflict)
}

func (b *Backend) run(ctx context.Context, engine *client.Client, id string) (*backends.Worker, error) {
	if err := engine.ContainerStart(ctx, id, container.StartOptions{}); err != nil {
		// A missing network is "not found" too, so ask about the container itself.
		if found, gone := engine.ContainerInspect(ctx, id); errdefs.IsNotFound(gone) || errdefs.IsConflict(err) ||
			gone == nil && found.State.Status == container.StateRemoving {
			return nil, fmt.Errorf("%w: %w", errRaced, err)
		}
		return nil, &backends.StartError{Summary: "Docker could not start the worker", Cause: err}
	}
	var worker *backends.Worker
	started, err := engine.ContainerInspect(ctx, id)
	if err == nil {
		worker, err = b.reach(ctx, engine, &started)
	}
	if err != nil && hasEnded(ctx, engine, id) {
		return nil, earlyExit(ctx, engine, id, "")
	}
	return worker, err
}

const summaryNoEngine = "the Docker engine cannot be reached"

// summarize gives a safe summary to the failures that any call may meet.
func summarize(err error) error {
	switch {
	case client.IsErrConnectionFailed(err):
		return &backends.StartError{Summary: summaryNoEngine, Cause: err}
	case errors.Is(err, errForeign):
		return &backends.StartError{Summary: "something else on the Docker engine has this computer's name", Cause: err}
	}
	return err
}
