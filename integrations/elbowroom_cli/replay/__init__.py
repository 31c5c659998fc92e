"""`elbowroom replay`: what Elbowroom would have done to saved conversations."""
