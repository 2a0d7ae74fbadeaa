def has_its_text(response, state):
    return f"Text of {state['title']}" in response.text
