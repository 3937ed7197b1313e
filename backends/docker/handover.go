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
	status, output, err := runToEnd(ctx, engine,
		&container.Config{Image: b.config.Image, User: "0:0", Entrypoint: []string{"/bin/chown", "-hRP", user.String(), contract.StorageDir}},
		&container.HostConfig{
			CapDrop: []string{"ALL"}, CapAdd: []string{"CHOWN", "DAC_OVERRIDE"}, SecurityOpt: []string{"no-new-privileges"},
			ReadonlyRootfs: true, NetworkMode: "none", Runtime: b.config.Runtime, Mounts: []mount.Mount{storage},
		})
	if err == nil && status != 0 {
		err = fmt.Errorf("its files could not be given to the new user %s (chown's exit status was %d: %.300q); restore the former user", user, status, output)
	}
	return err
}
