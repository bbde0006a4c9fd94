"""What members do by typing or pressing, in a channel or through a bridge. All of it runs inside a job."""
