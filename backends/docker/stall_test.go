package docker

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/docker/docker/client"

	"github.com/caddy-computers/caddy-computers/internal/testenv"
)

func TestAnExecThatNeverStartsCanBeGivenUp(t *testing.T) {
	ctx, giveUp := context.WithCancel(t.Context())
	stalled := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		giveUp()
		<-t.Context().Done()
	}))
	t.Cleanup(stalled.Close)
	engine, err := client.NewClientWithOpts(client.WithHost(strings.Replace(stalled.URL, "http", "tcp", 1)))
	if err != nil {
		t.Fatal(err)
	}
	ended := make(chan error, 1)
	go func() {
		_, err := startExec(ctx, engine, "id")
		ended <- err
	}()
	select {
	case err := <-ended:
		if !errors.Is(err, context.Canceled) {
			t.Fatal(err)
		}
	case <-time.After(testenv.Patience):
		t.Fatal("it still waits")
	}
}
