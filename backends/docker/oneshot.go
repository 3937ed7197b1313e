package docker

import (
	"bytes"
	"context"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/client"
	"github.com/docker/docker/pkg/stdcopy"
)

// runToEnd runs a container that is no worker, and removes it. The output is
// its last lines, if the engine keeps them.
func runToEnd(ctx context.Context, engine *client.Client, config *container.Config, host *container.HostConfig) (status int64, output []byte, err error) {
	created, err := engine.ContainerCreate(ctx, config, host, nil, nil, "")
	if err != nil {
		return 0, nil, err
	}
	defer func() {
		_ = engine.ContainerRemove(context.WithoutCancel(ctx), created.ID, container.RemoveOptions{Force: true, RemoveVolumes: true})
	}()
	if err := engine.ContainerStart(ctx, created.ID, container.StartOptions{}); err != nil {
		return 0, nil, err
	}
	exited, failed := engine.ContainerWait(ctx, created.ID, container.WaitConditionNotRunning)
	select {
	case exit := <-exited:
		status = exit.StatusCode
	case err := <-failed:
		return 0, nil, err
	}
	var lines bytes.Buffer
	if log, err := engine.ContainerLogs(ctx, created.ID, container.LogsOptions{ShowStdout: true, ShowStderr: true, Tail: "5"}); err == nil {
		defer log.Close()
		_, _ = stdcopy.StdCopy(&lines, &lines, log)
	}
	return status, lines.Bytes(), nil
}
