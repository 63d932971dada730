"""What a user asks for, joining the stages."""
