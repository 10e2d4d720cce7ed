package stored

// Job is stored as a secret if it has a Definition.
type Job struct {
	// Attempt goes up when a Job that has not changed must run again.
	Attempt int `json:"attempt,omitempty"`
	// UID and Definition, a digest, are set for a Job that differs from the program: an adopted or a mutated one.
	UID        string `json:"uid,omitempty"`
	Definition string `json:"definition,omitempty"`
}
