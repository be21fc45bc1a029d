//go:build long

package bench

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"systole/integration/lab"
)

const webPort = "5480"

// apiClient keeps one connection to a controller's HTTP API, as a console does.
type apiClient struct {
	http.Client
	address, token string
}

// openAPI has the controllers serve the API, and returns an admin's client on another machine.
func (c *cluster) openAPI(server, from *lab.Node) *apiClient {
	server.Systole("property", "set", "web-listen="+webPort)
	authorities := x509.NewCertPool()
	authorities.AppendCertsFromPEM([]byte(server.Systole("token", "authority")))
	client := &apiClient{
		Client:  http.Client{Transport: &http.Transport{DialContext: from.Dial, TLSClientConfig: &tls.Config{RootCAs: authorities}}},
		address: server.Address + ":" + webPort,
		token:   strings.TrimSpace(server.Systole("token", "create", "bench", "--role", "admin")),
	}
	c.await("the API answers", func() bool {
		_, err := client.time("GET /session")
		return err == nil
	})
	return client
}

// time makes a request of the form "METHOD PATH [BODY]", and returns its milliseconds until the reply's last byte.
func (a *apiClient) time(line string) (milliseconds float64, err error) {
	method, rest, _ := strings.Cut(line, " ")
	path, body, _ := strings.Cut(rest, " ")
	request, err := http.NewRequest(method, "https://"+a.address+"/api/v1"+path, strings.NewReader(body))
	if err != nil {
		return 0, err
	}
	request.Header.Set("Authorization", "Bearer "+a.token)
	began := time.Now()
	response, err := a.Do(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	took := time.Since(began)
	if response.StatusCode >= http.StatusMultipleChoices {
		return 0, fmt.Errorf("%s: %s: %.400s", line, response.Status, reply)
	}
	// The server rests for twice as long as a costly request took, and allows 100 requests a second.
	time.Sleep(max(2*took, 10*time.Millisecond))
	return 1000 * took.Seconds(), err
}
