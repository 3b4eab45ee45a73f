package deploy

import (
	"os"

	"verax/deploy/release"
)

func manifestOf(l Layout, digests map[string]string) (text []byte) {
	for _, name := range l.ProgramNames() {
		text = append(text, release.Line(digests[name], name)...)
	}
	return text
}

// CheckManifest names each installed program that is not what was installed.
func CheckManifest(l Layout) error {
	text, err := os.ReadFile(l.Manifest)
	if err != nil {
		return err
	}
	return release.Match(text, "installed", l.Programs, l.ProgramNames())
}
