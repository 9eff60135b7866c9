package managed

// feeding is an Inspection's.
type feeding struct{}

// feedBody gives the transaction the request's body.
func (i *Inspection) feedBody() error {
	_, _, err := i.tx.WriteRequestBody(i.request.Body)
	return err
}
