package hub_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/brim/brim/internal/hub"
	"github.com/brim/brim/internal/hub/wire"
	"github.com/brim/brim/internal/testkit/hubsite"
)

func appendTo(stream string, seq int, data string) string {
	return fmt.Sprintf(`{"stream":%q,"content_type":"text/plain","producer":"p","seq":%d,"bytes":%d}`+"\n%s", stream, seq, len(data), data)
}

func TestEachOfManyAppendsIsTakenOnceOrRefusedAlone(t *testing.T) {
	s := hubsite.Serve(t, hub.Config{})
	for _, name := range []string{"a", "b"} {
		s.Want(201, "PUT /v1/stream/"+name, "", "Content-Type: text/plain")
	}
	s.Want(201, "PUT /v1/stream/closed", "", "Content-Type: text/plain", "Stream-Closed: true")
	body := appendTo("a", 0, "one\n") + appendTo("closed", 0, "x") + appendTo("a//", 0, "x") + appendTo("b", 0, "{\xff") +
		appendTo("absent", 0, "x") + appendTo("b", 2, "gap") + appendTo("a", 1, "two")
	for range 2 {
		var refused []string
		for _, r := range decode[wire.Appended](s, s.Want(200, "POST /v1/appends", body)).Refused {
			refused = append(refused, fmt.Sprint(r.Index, r.Status, r.Closed))
		}
		if got := strings.Join(refused, ", "); got != "1 409 true, 2 400 false, 4 404 false, 5 409 false" {
			t.Errorf("refused %s", got)
		}
		s.WantBody("/v1/stream/a", "one\ntwo")
		s.WantBody("/v1/stream/b", "{\xff")
	}
}

func TestManyAppendsThatAreMalformedOrNotAllowedChangeNothing(t *testing.T) {
	s := hubsite.Serve(t, hub.Config{Token: "right"})
	s.Want(201, "PUT /v1/stream/a", "", "Content-Type: text/plain", master)
	good := appendTo("a", 0, "x")
	for _, body := range []string{
		"", good + "\n", good + "x", good + appendTo("a", 1, ""), good + appendTo("a", -1, "x"), good[:len(good)-1],
		strings.Replace(good, "producer", "producr", 1), strings.Replace(good, "}", "}x", 1),
		good + `{"bytes":-1}` + "\n", strings.Repeat(good, wire.MaxBatch+1),
	} {
		s.Want(400, "POST /v1/appends", body, master)
	}
	s.Want(405, "POST /v1/appends", good+appendTo("_jobs/q/1", 0, "x"), master)
	s.Want(401, "POST /v1/appends", good)
	s.Want(403, "POST /v1/appends", good, bearer+mint(s, `{"streams":["a"],"read":true}`).Token)
	writer := bearer + mint(s, `{"streams":["a"],"write":true}`).Token
	s.Want(403, "POST /v1/appends", good+appendTo("b", 0, "x"), writer)
	s.WantBody("/v1/stream/a", "", master)
	s.Want(200, "POST /v1/appends", good, writer)
	s.WantBody("/v1/stream/a", "x", master)
}
