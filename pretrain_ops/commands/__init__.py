"""What a user asks of a spec or a build, apart from running its stages."""
