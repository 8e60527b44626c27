package docker

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"

	"github.com/containerd/errdefs/pkg/errhttp"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"
)

// createWithOldMAC creates a container on a dockerd older than API 1.44, which
// takes a MAC address only in a field that the client library has dropped.
func (d *Driver) createWithOldMAC(ctx context.Context, options client.ContainerCreateOptions, mac string) (created client.ContainerCreateResult, err error) {
	body, err := json.Marshal(struct {
		container.CreateRequest
		MacAddress string
	}{container.CreateRequest{Config: options.Config, HostConfig: options.HostConfig, NetworkingConfig: options.NetworkingConfig}, mac})
	if err != nil {
		return created, err
	}
	url := "http://" + client.DummyHost + "/v" + d.api().ClientVersion() + "/containers/create?name=" + options.Name
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return created, err
	}
	request.Header.Set("Content-Type", "application/json")
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) { return d.api().Dialer()(ctx) }
	response, err := (&http.Transport{DialContext: dial, DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return created, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusCreated {
		var answer struct{ Message string }
		_ = json.NewDecoder(response.Body).Decode(&answer) // the status says whose fault it is
		return created, fmt.Errorf("%w: %s", errhttp.ToNative(response.StatusCode), answer.Message)
	}
	err = json.NewDecoder(response.Body).Decode(&created)
	return created, err
}
