// An MCP Apps view. It adds 2 to the count that it is given, by calling a tool, and tells its host what it then shows.
import { App } from '@modelcontextprotocol/ext-apps';

const app = new App({ name: 'counter', version: '1.0.0' });

async function addTwo({ count }) {
  const { structuredContent } = await app.callServerTool({ name: 'add', arguments: { amount: 2 } });
  return `${count} → ${structuredContent.count}`;
}

app.ontoolresult = async ({ structuredContent }) => {
  const line = document.querySelector('p');
  line.textContent = await addTwo(structuredContent).catch(String);
  await app.sendMessage({ role: 'user', content: [{ type: 'text', text: line.textContent }] });
};
await app.connect();
