package docker

import (
	"context"
	"fmt"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/mount"
	"github.com/docker/docker/client"

	"github.com/caddy-computers/caddy-computers/internal/contract"
)

// handOver gives a computer's files to the user that its workers now run as.
// The container that does it is root, but sees only the storage and runs only chown.
func (b *Backend) handOver(ctx context.Context, engine *client.Client, storage mount.Mount, user account) error {
	created, err := engine.ContainerCreate(ctx,
		&container.Config{Image: b.config.Image, User: "0:0", Entrypoint: []string{"/bin/chown", "-hRP", user.String(), contract.StorageDir}},
		&container.HostConfig{
			CapDrop: []string{"ALL"}, CapAdd: []string{"CHOWN", "DAC_OVERRIDE"}, SecurityOpt: []string{"no-new-privileges"},
			ReadonlyRootfs: true, NetworkMode: "none", Runtime: b.config.Runtime, Mounts: []mount.Mount{storage},
		}, nil, nil, "")
	if err != nil {
		return err
	}
	defer func() {
		_ = engine.ContainerRemove(context.WithoutCancel(ctx), created.ID, container.RemoveOptions{Force: true, RemoveVolumes: true})
	}()
	if err := engine.ContainerStart(ctx, created.ID, container.StartOptions{}); err != nil {
		return err
	}
	exited, failed := engine.ContainerWait(ctx, created.ID, container.WaitConditionNotRunning)
	select {
	case err := <-failed:
		return err
	case exit := <-exited:
		if exit.StatusCode != 0 {
			return fmt.Errorf("its files could not be given to the new user %s (chown's exit status was %d); restore the former user", user, exit.StatusCode)
		}
		return nil
	}
}
