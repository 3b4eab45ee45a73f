// Package must is for errors that can only be a mistake in the program, or the failure of a test.
package must

// Get gives value, and panics on an error.
func Get[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A Test is a testing.TB. It is spelled out so that the programs do not link that package.
type Test interface {
	Helper()
	Fatal(...any)
}

// Succeed ends the test on an error.
func Succeed(t Test, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
