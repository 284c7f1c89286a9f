"""What users call, and the flow that joins the other parts."""
