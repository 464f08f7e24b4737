package envfile

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

const sample = `# The database
export URL=postgres://app:pa$sword$$1@${DB_HOST}/shop#main

NAME = Café Zoë  # a comment
TABBED=one	# a comment
EMPTY= # a comment
COLOR=#fff
QUOTED="two\nlines # and $more"
RAW='${kept}\n'
KEY="first
second"
LINK=${NAME}!`

var sampleValues = map[string]string{
	"URL": "postgres://app:pa$sword$$1@db/shop#main", "NAME": "Café Zoë", "TABBED": "one", "EMPTY": "", "COLOR": "#fff",
	"QUOTED": "two\nlines # and $more", "RAW": `${kept}\n`, "KEY": "first\nsecond", "LINK": "Café Zoë!",
}

func save(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), ".env")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestSkimPassesOverBadLines(t *testing.T) {
	const text = "not a variable\r\nPORT=8080\r\n"
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	for _, saved := range []string{text, utf16} {
		if got := Skim(save(t, saved)); !maps.Equal(got, map[string]string{"PORT": "8080"}) {
			t.Errorf("%q: got %q", saved, got)
		}
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	windows := strings.ReplaceAll(sample+"\n\n", "\n", "\r\n")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"clean": sample, "Windows": windows, "Notepad": "\ufeff" + windows, "PowerShell": utf16,
		"old Mac": strings.ReplaceAll(sample, "\n", "\r"),
	} {
		if got, err := Read(save(t, text), map[string]string{"DB_HOST": "db"}); err != nil || !maps.Equal(got, sampleValues) {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestMistakesAreNamedWithoutTheirSecrets(t *testing.T) {
	for text, want := range map[string]string{
		"A=1\nB=\"hunter2\n":   "line 2: a quoted value has no closing quote",
		"A=1\n\nB!=hunter2":    "line 3: unexpected character",
		"A=1\nTOKEN hunter2":   "line 2: key cannot contain a space",
		"=hunter2":             "no name",
		"A=hunter2${":          "single quotes",
		"A=${NEEDED:?hunter2}": "requires NEEDED",
		"A\x00=\x00hunter2":    "UTF-8",
	} {
		_, err := parse(text, nil)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(sample)
	f.Fuzz(func(t *testing.T, text string) {
		variables, _ := parse(text, nil)
		for name, value := range variables {
			if name == "" || strings.Contains(name, "=") || strings.Contains(name+value, "\x00") {
				t.Errorf("%q=%q cannot be put in an environment", name, value)
			}
		}
	})
}
