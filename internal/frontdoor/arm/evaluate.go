package arm

// Evaluate returns an *Error if a file is no template or parameters file, if a
// value given for a parameter does not fit it, or if the whole is past a limit.
// Other faults are in Resource.Err and Result.Unread.
func Evaluate(in Input) (*Result, error) {
	return nil, errorAt(Pos{File: in.Template.Name}, "templates cannot be evaluated yet")
}
