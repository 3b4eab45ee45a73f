package endpoint

import (
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"
)

type stalledClient struct {
	*httptest.ResponseRecorder
	reads chan struct{}
}

func (c stalledClient) Write(data []byte) (int, error) {
	<-c.reads
	return c.ResponseRecorder.Write(data)
}

func TestSlowClientLosesOnlyOldProgress(t *testing.T) {
	client := stalledClient{httptest.NewRecorder(), make(chan struct{})}
	r := &relay{x: &exchange{w: client, progressToken: []byte(`"mine"`)}}
	for i := range 1000 {
		r.hear(fmt.Appendf(nil, `{"progressToken":7,"progress":%d}`, i))
	}
	close(client.reads)
	r.close()
	r.hear([]byte(`{"progress":1000}`))
	got := client.Body.String()
	if strings.Count(got, "data: ") > maxBacklog+1 || !strings.HasSuffix(got, `{"progressToken":"mine","progress":999}}`+"\n\n") {
		t.Errorf("got %s", got)
	}
}
